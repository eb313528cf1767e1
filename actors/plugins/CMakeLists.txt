mesh_add_concern(plugins PUBLIC mesh_exec mesh_policy mesh_sdk)
