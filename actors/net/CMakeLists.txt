mesh_add_concern(net PUBLIC mesh_base PRIVATE OpenSSL::SSL OpenSSL::Crypto Threads::Threads)
mesh_batch_apart(client client_folder endpoint)
mesh_batch_apart(crypto certificate)
