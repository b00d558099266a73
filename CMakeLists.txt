cmake_minimum_required(VERSION 3.25)
project(plait VERSION 0.1.0 LANGUAGES C CXX
  DESCRIPTION "Automatic differentiation and neural networks, tiled and fused for CPUs")

option(PLAIT_BUILD_TESTS "Build the tests, the examples and the benchmark" ${PROJECT_IS_TOP_LEVEL})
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
set(PLAIT_LAYERS graph ops optim models frontends)
set(PLAIT_INCLUDE_DIR ${PROJECT_BINARY_DIR}/include)
file(MAKE_DIRECTORY ${PLAIT_INCLUDE_DIR}/plait)
foreach(entry IN LISTS PLAIT_LAYERS ITEMS plait.h)
  file(CREATE_LINK ${PROJECT_SOURCE_DIR}/${entry} ${PLAIT_INCLUDE_DIR}/plait/${entry} SYMBOLIC)
endforeach()

include(cmake/Dependencies.cmake)
include(cmake/Targets.cmake)

# Shared, because ops and recipes register themselves, and a static library would drop those that nothing names.
add_library(plait SHARED)
add_library(plait::plait ALIAS plait)
target_compile_features(plait PUBLIC cxx_std_20)
# Calls within the library then skip its table of symbols, which shows in short steps.
target_link_options(plait PRIVATE $<$<PLATFORM_ID:Linux>:LINKER:-Bsymbolic-functions>)
target_include_directories(plait PUBLIC $<BUILD_INTERFACE:${PLAIT_INCLUDE_DIR}>)

foreach(layer IN LISTS PLAIT_LAYERS)
  if(EXISTS ${PROJECT_SOURCE_DIR}/${layer}/CMakeLists.txt)
    add_subdirectory(${layer})
  endif()
endforeach()

include(cmake/Install.cmake)

if(PLAIT_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
  add_subdirectory(bench)
  add_subdirectory(examples)
endif()
