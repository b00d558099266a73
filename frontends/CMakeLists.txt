plait_add_subfolders()
if(PLAIT_MPI)
  add_dependencies(plait-cli plait-mpi)
endif()
