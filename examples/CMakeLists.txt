# Each example is one program, and a test: it exits with status 1 if it did not learn.
file(GLOB sources CONFIGURE_DEPENDS *.cc)
add_custom_target(examples)
foreach(source IN LISTS sources)
  cmake_path(GET source STEM name)
  add_executable(example_${name} ${source})
  target_link_libraries(example_${name} PRIVATE plait::plait plait_settings)
  # The work is done in the library, so optimizing an example would only slow the build.
  target_compile_options(example_${name} PRIVATE -O0)
  set_target_properties(example_${name} PROPERTIES
    OUTPUT_NAME ${name} RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
  add_dependencies(examples example_${name})
  add_test(NAME example_${name} COMMAND example_${name})
endforeach()
