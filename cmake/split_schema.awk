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

# flatc's unpacking copies bytes one by one, and each nested table once more for every level.
match($0, /\.resize\(_e->size\(\)\); std::copy\(_e->begin\(\), _e->end\(\), [^;]*;/) {
  $0 = substr($0, 1, RSTART) "assign(_e->data(), _e->data() + _e->size());" \
       substr($0, RSTART + RLENGTH)
}
match($0, /\*std::unique_ptr<[^;]*/) {
  $0 = substr($0, 1, RSTART - 1) "std::move(" substr($0, RSTART, RLENGTH) ")" \
       substr($0, RSTART + RLENGTH)
}

{ print > (to == "" ? HEADER : to) }

/^\};?$/ { to = "" }

END {
  print "}" > BUILDERS
  print "}" > BODIES
}
