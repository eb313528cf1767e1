# Splits the one header that flatc writes, most of which only its schema's library needs. Compiling
# that part takes longer than all the rest of a typical source file.
#
#   HEADER    the types, with declarations of their functions
#   BUILDERS  what builds a table field by field
#   BODIES    comparing, packing, unpacking and reflection, no longer inline
#
# flatc starts and ends each definition in the first column.
BEGIN {
  print "#pragma once\nnamespace mesh::wire {" > BUILDERS
  print "namespace mesh::wire {" > BODIES
  nowhere = "/dev/null"
}

function first_match(pattern) {
  match($0, pattern)
  return substr($0, RSTART, RLENGTH)
}

/^inline const flatbuffers::TypeTable .*;$/ { sub(/^inline /, "") }

/^struct [A-Za-z0-9]+Builder \{$/ || /^inline .* Create[A-Za-z0-9]+\($/ { to = BUILDERS }

# Nothing uses these. C++20 makes != of ==. UnPack would serve a field that is one table, which the
# schemas write as a list.
/^struct [A-Za-z0-9]+::Traits \{$/ || /^inline .* Create[A-Za-z0-9]+Direct\($/ ||
/^inline bool operator!=\(.*\{$/ || /^inline .*::UnPack\(.*\{$/ { to = nowhere }
/^bool operator!=\(.*;$/ || /^  [A-Za-z0-9]+T \*UnPack\(.*;$/ { next }

# A message's == is made a member. The compiler would try each free one at every comparison of an
# id, or of an iterator over messages.
/^bool operator==\(const [A-Za-z0-9]+T &.*;$/ { next }
/^struct [A-Za-z0-9]+T : public flatbuffers::NativeTable \{$/ {
  $0 = $0 "\n  bool operator==(const " $2 " &rhs) const;"
}
/^inline bool operator==\(const [A-Za-z0-9]+T &.*\{$/ {
  $0 = "bool " $4 "::operator==(const " $4 " &rhs) const {\n  const " $4 " &lhs = *this;"
  to = BODIES
}

# Pack only calls the Create function of a whole message, which takes its place.
/^inline .*::Pack\(.*\{$/ { to = nowhere }
/^flatbuffers::Offset<[A-Za-z0-9]+> Create[A-Za-z0-9]+\(.*;$/ { next }
/^inline .* Create[A-Za-z0-9]+\(.*\) \{$/ {
  table = substr(first_match("<[A-Za-z0-9]+"), 2)
  sub(/ Create[A-Za-z0-9]+\(/, " " table "::Pack(")
}

to == "" && /^inline .*(::UnPackTo|::Pack|TypeTable)\(.*\) (const )?\{$/ {
  sub(/^inline /, "")
  to = BODIES
}

# Those of enums have no other declaration.
/^const flatbuffers::TypeTable .* \{$/ { print substr($0, 1, length($0) - 2) ";" > HEADER }

# flatc's unpacking copies bytes one by one, and each nested table once more for every level. Its
# loops and strings, written out for each field, are also slow to compile: see base/codec.hpp.
/^  \{ auto _e = / {
  field = first_match("_o->[A-Za-z0-9_]+")
  call = ""
  if (/std::copy\(/) call = field ".assign(_e->data(), _e->data() + _e->size())"
  if (/_e->Get\(_i\)->UnPack\(/) call = "unpack_tables(*_e, " field ")"
  if (/_e->Get\(_i\)->str\(/) call = "unpack_texts(*_e, " field ")"
  if (/_e->str\(/) call = "unpack_text(*_e, " field ")"
  if (call != "") sub(/if \(_e\).*/, "if (_e) " call "; }")
}
/^  struct _VectorArgs / { next }
/_VectorArgs \*__va/ {
  field = first_match("_o->[A-Za-z0-9_]+")
  sub(/\?.*/, "? pack_tables(_fbb, " field ") : 0;")
}

{ print > (to == "" ? HEADER : to) }

/^\};?$/ { to = "" }

END {
  print "}" > BUILDERS
  print "}" > BODIES
}
