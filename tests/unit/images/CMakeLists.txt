mesh_add_unit_tests(images mesh_images rapidcheck ${PNG_LIBRARY} ${ZLIB_LIBRARY})
