// The rules for requests that name more, or less, than one job or service.
#pragma once

#include "api/authority.hpp"
#include "schema/api.hpp"
#include "schema/blobs.hpp"

namespace mesh {

/// Every name, group and end of a channel is new or the caller's own, even if that is root.
Result<> may_deploy(const msg::DeployServices& deploy, const Authority& authority);

Result<> may_reform(const msg::ReformGroup& reform, const Authority& authority);
Result<> may_read_output(const msg::ServiceOutputQuery& query, const Authority& authority);
Result<> may_read_blob(const msg::BlobRead& read, const Authority& authority);

/// A check looks at the member's files, so it is for those whose work the member would run.
Result<> may_check(const msg::CheckJob& check, const Authority& authority);

/// An invitation gives no more than its maker has.
Result<> may_invite(const msg::InviteQuery& invite, const Authority& authority);

}  // namespace mesh
