// The rules for requests that name more, or less, than one job or service.
#pragma once

#include "api/authority.hpp"
#include "schema/api.hpp"
#include "schema/blobs.hpp"
#include "schema/inputs.hpp"
#include "schema/policy_book.hpp"

namespace mesh {

/// Every name, group and end of a channel is new or the caller's own, even if that is root.
Result<> may_deploy(const msg::DeployServices& deploy, const Authority& authority);

Result<> may_reform(const msg::ReformGroup& reform, const Authority& authority);
Result<> may_read_output(const msg::ServiceOutputQuery& query, const Authority& authority);
Result<> may_read_blob(const msg::BlobRead& read, const Authority& authority);

/// Inputs say what runs as the job's owner. Whoever may cancel the job may also just close it.
Result<> may_add(const msg::AddItems& add, const Authority& authority);
/// A --worker member reads those of any job that it may run.
Result<> may_read_inputs(const msg::InputsQuery& query, const Authority& authority);

/// A check looks at the member's files, so it is for those whose work the member would run.
Result<> may_back_up(const Authority& authority);
Result<> may_check(const msg::CheckJob& check, const Authority& authority);

/// Plugins run beside the fleet's key, and guests are run where others can read them. So those two
/// parts are changed only by somebody who holds the keys already.
Result<> may_apply(const msg::ApplyPolicy& apply, const Authority& authority);

/// An invitation gives no more than its maker has.
Result<> may_invite(const msg::InviteQuery& invite, const Authority& authority);

}  // namespace mesh
