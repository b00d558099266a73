# The library has only what loads the module, and the module has all that needs MPI.
set(module_name plait-mpi-${PROJECT_VERSION})
plait_add_part(mpi ${CMAKE_DL_LIBS})
target_compile_definitions(plait_mpi PRIVATE PLAIT_MPI_MODULE="lib${module_name}.so")
if(PLAIT_MPI)
  add_subdirectory(module)
endif()
