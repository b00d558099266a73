if(NOT PLAIT_PYTHON)
  return()
endif()

plait_glob_sources(sources)
nanobind_add_module(plait-python STABLE_ABI NOMINSIZE NB_SUPPRESS_WARNINGS NB_DOMAIN plait ${sources})
target_link_libraries(plait-python PRIVATE plait::plait plait_settings)
target_compile_definitions(plait-python PRIVATE PLAIT_VERSION="${PROJECT_VERSION}")
# A call spends its time in the library, so optimizing further would only slow the build.
target_compile_options(plait-python PRIVATE -Og)
set_source_files_properties(sparse_product.cc PROPERTIES COMPILE_OPTIONS -O3)

# The build folder gets a package that can be imported as it is, with links to the Python sources.
set(package ${PROJECT_BINARY_DIR}/python/plait)
set_target_properties(plait-python PROPERTIES OUTPUT_NAME _core LIBRARY_OUTPUT_DIRECTORY ${package} UNITY_BUILD OFF)
file(MAKE_DIRECTORY ${package})
file(GLOB entries CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/python/plait/*)
list(FILTER entries EXCLUDE REGEX __pycache__)
foreach(entry IN LISTS entries ITEMS ${CMAKE_RUNTIME_OUTPUT_DIRECTORY})
  cmake_path(GET entry FILENAME name)
  file(CREATE_LINK ${entry} ${package}/${name} SYMBOLIC)
endforeach()

nanobind_add_stub(plait-python-stub MODULE plait._core OUTPUT ${package}/_core.pyi INCLUDE_PRIVATE
  PYTHON_PATH ${PROJECT_BINARY_DIR}/python DEPENDS plait-python)
