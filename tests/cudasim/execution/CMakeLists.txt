target_sources(cudasim_driver PRIVATE
  attributes.cc
  copies.cc
  cubin.cc
  entry_points.cc
  host_functions.cc
  kernels.cc
  modules.cc
  peers.cc
  per_thread.cc
  unsupported.cc)
