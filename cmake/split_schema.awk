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
}

/^inline const flatbuffers::TypeTable .*;$/ { sub(/^inline /, "") }

/^struct [A-Za-z0-9]+Builder \{$/ || /^inline .* Create[A-Za-z0-9]+\($/ { to = BUILDERS }

# Nothing uses these, and they compile only in their own place.
/^struct [A-Za-z0-9]+::Traits \{$/ { to = "/dev/null" }

/^inline bool operator[=!]=\(const [A-Za-z0-9]+T &.*\{$/ ||
/^inline .*(::UnPack|::UnPackTo|::Pack|TypeTable| Create[A-Za-z0-9]+)\(.*\) (const )?\{$/ {
  sub(/^inline /, "")
  to = BODIES
}

# Those of enums have no other declaration.
/^const flatbuffers::TypeTable .* \{$/ { print substr($0, 1, length($0) - 2) ";" > HEADER }

{ print > (to == "" ? HEADER : to) }

/^\};?$/ { to = "" }

END {
  print "}" > BUILDERS
  print "}" > BODIES
}
