if(PLAIT_MPI)
  plait_add_tests(mpi plait::plait nlohmann_json::nlohmann_json)
  target_sources(mpi_tests PRIVATE ../cli/program.cc ${PROJECT_SOURCE_DIR}/frontends/mpi/cores.cc)
  add_dependencies(mpi_tests plait-cli example_cluster)
  target_compile_definitions(mpi_tests PRIVATE PLAIT_PROGRAM_DIR="$<TARGET_FILE_DIR:plait-cli>"
    PLAIT_MPIRUN="${MPIEXEC_EXECUTABLE}" PLAIT_CLUSTER_EXAMPLE="$<TARGET_FILE:example_cluster>")
endif()
