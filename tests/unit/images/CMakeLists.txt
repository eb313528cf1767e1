mesh_add_unit_tests(images mesh_images mesh_schema_api rapidcheck ${PNG_LIBRARY} ${ZLIB_LIBRARY})
