# Compiles and runs the marked C++ blocks of the manual. extract.cmake says how a block is marked.
file(GLOB pages CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/README.md ${PROJECT_SOURCE_DIR}/docs/*.md)
set(extracted ${CMAKE_CURRENT_BINARY_DIR}/pages.cc)
add_custom_command(OUTPUT ${extracted}
  COMMAND ${CMAKE_COMMAND} "-DPAGES=${pages}" -DOUTPUT=${extracted} -P ${CMAKE_CURRENT_SOURCE_DIR}/extract.cmake
  DEPENDS ${pages} extract.cmake
  VERBATIM)

plait_add_tests(docs plait::plait)
target_sources(docs_tests PRIVATE ${extracted})
# A block may compute something only to show how.
set_source_files_properties(${extracted} PROPERTIES COMPILE_OPTIONS "-Wno-unused;-Wno-unused-parameter")
