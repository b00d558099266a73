cmake_minimum_required(VERSION 3.25)
project(plait VERSION 0.1.0 LANGUAGES C CXX
  DESCRIPTION "Automatic differentiation and neural networks, tiled and fused for CPUs")

option(PLAIT_BUILD_TESTS "Build the tests, the examples and the benchmark" ${PROJECT_IS_TOP_LEVEL})
option(PLAIT_FRONTENDS "Build the data readers, ONNX, MPI and the plait program, and not only plait::core" ON)
option(PLAIT_WERROR "Treat compiler warnings as errors" OFF)

if(NOT CMAKE_BUILD_TYPE)
  # Only for plait's own folders, so that a project that fetches it gets a fast library and keeps its own choice.
  add_compile_options(-O2)
endif()
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG")
set(CMAKE_UNITY_BUILD_BATCH_SIZE 0)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)

# Headers sit beside their sources, and are included as plait/graph/tensor.h through these links.
set(PLAIT_INCLUDE_DIR ${PROJECT_BINARY_DIR}/include)
file(MAKE_DIRECTORY ${PLAIT_INCLUDE_DIR}/plait)
foreach(entry IN ITEMS graph ops optim models frontends plait.h)
  file(CREATE_LINK ${PROJECT_SOURCE_DIR}/${entry} ${PLAIT_INCLUDE_DIR}/plait/${entry} SYMBOLIC)
endforeach()

include(cmake/Dependencies.cmake)
include(cmake/Targets.cmake)

plait_add_library(core CLIENTS frontends bench)
add_subdirectory(graph)
add_subdirectory(ops)
add_subdirectory(optim)
add_subdirectory(models)

if(PLAIT_FRONTENDS)
  plait_add_library(frontends CLIENTS frontends/cli frontends/mpi/module bench)
  target_link_libraries(plait_frontends PUBLIC plait_core)
  target_link_libraries(plait_frontends_unhidden PUBLIC plait_core_unhidden)
  set_target_properties(plait_frontends PROPERTIES EXPORT_NAME plait)
  add_library(plait::plait ALIAS plait_frontends)
  add_subdirectory(frontends)
endif()
add_library(plait::core ALIAS plait_core)

include(cmake/Install.cmake)

if(PLAIT_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
  if(PLAIT_FRONTENDS)
    add_subdirectory(bench)
    add_subdirectory(examples)
  endif()
endif()
