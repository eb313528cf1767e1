# cmake -DFOLDER=... -DOUT=... -P EmbedPage.cmake writes every file of FOLDER into a C++ source.
file(GLOB_RECURSE names RELATIVE ${FOLDER} ${FOLDER}/*)
set(arrays "")
set(entries "")
set(number 0)
foreach(name IN LISTS names)
  file(READ ${FOLDER}/${name} hex HEX)
  string(REGEX REPLACE "(..)" "0x\\1," bytes "${hex}")
  # An array cannot be empty, so each ends with a byte that is not the file's.
  string(APPEND arrays "const unsigned char file_${number}[] = {${bytes}0};\n")
  string(APPEND entries "    {\"/${name}\", {file_${number}, sizeof file_${number} - 1}},\n")
  math(EXPR number "${number} + 1")
endforeach()
file(WRITE ${OUT} "#include \"page_files.hpp\"
namespace mesh::web {
${arrays}
const std::map<std::string_view, ByteView>& page_files() {
  static const std::map<std::string_view, ByteView> files{
${entries}  };
  return files;
}
}
")
