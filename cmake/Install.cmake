include(GNUInstallDirs)
include(CMakePackageConfigHelpers)

function(plait_install_library target)
  # Before 1.0, each minor version may change the interface.
  set_target_properties(${target} PROPERTIES VERSION ${PROJECT_VERSION}
    SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR} INSTALL_RPATH $ORIGIN INSTALL_RPATH_USE_LINK_PATH ON)
  install(TARGETS ${target} EXPORT plait INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
endfunction()

plait_install_library(plait_core)
# The list is made when installing, so that it follows the includes without a new configuration.
install(CODE "
  cmake_policy(VERSION 3.25)
  include(\"${PROJECT_SOURCE_DIR}/cmake/Headers.cmake\")
  plait_public_headers(headers)
  set(folder \"${CMAKE_INSTALL_INCLUDEDIR}/plait\")
  cmake_path(ABSOLUTE_PATH folder BASE_DIRECTORY \"\${CMAKE_INSTALL_PREFIX}\")
  foreach(header IN LISTS headers)
    cmake_path(GET header PARENT_PATH subfolder)
    file(INSTALL \"${PROJECT_SOURCE_DIR}/\${header}\" DESTINATION \"\${folder}/\${subfolder}\")
  endforeach()")
install(FILES graph/graph.proto DESTINATION ${CMAKE_INSTALL_DATADIR}/plait)
install(FILES README.md LICENSE TYPE DOC)
install(DIRECTORY docs TYPE DOC)

# The libraries are shared and their headers include no others, so a user's project has nothing else to find.
set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/plait)
install(EXPORT plait NAMESPACE plait:: FILE plait-config.cmake DESTINATION ${package_folder})
write_basic_package_version_file(plait-config-version.cmake COMPATIBILITY SameMinorVersion)
install(FILES ${PROJECT_BINARY_DIR}/plait-config-version.cmake DESTINATION ${package_folder})

if(NOT PLAIT_FRONTENDS)
  return()
endif()

plait_install_library(plait_frontends)
# A linker script, so that a plain -lplait links both libraries.
file(GENERATE OUTPUT ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/libplait.so
  CONTENT "/* GNU ld script */\nINPUT(-lplait-frontends -lplait-core)\n")
install(FILES ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/libplait.so TYPE LIB)

# The front ends look for these beside their own library.
foreach(target IN ITEMS plait-mat-reader plait-pictures plait-mpi)
  if(TARGET ${target})
    set_target_properties(${target} PROPERTIES INSTALL_RPATH $ORIGIN INSTALL_RPATH_USE_LINK_PATH ON)
    install(TARGETS ${target} DESTINATION ${CMAKE_INSTALL_LIBDIR})
  endif()
endforeach()

file(RELATIVE_PATH library_folder ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
set_target_properties(plait-cli PROPERTIES INSTALL_RPATH $ORIGIN/${library_folder} INSTALL_RPATH_USE_LINK_PATH ON)
install(TARGETS plait-cli)
install(FILES frontends/cli/plait.bash DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions RENAME plait)

if(PROJECT_IS_TOP_LEVEL)
  set(CPACK_GENERATOR DEB)
  set(CPACK_STRIP_FILES ON)
  set(CPACK_PACKAGE_CONTACT "The plait authors")
  set(CPACK_PACKAGE_DESCRIPTION "The plait program, and the C++ library with its headers and CMake package.")
  set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
  set(CPACK_DEBIAN_PACKAGE_SECTION science)
  set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
  set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS ON)
  set(CPACK_DEBIAN_PACKAGE_RECOMMENDS dataset-fashion-mnist)
  set(CPACK_DEBIAN_PACKAGE_SUGGESTS openmpi-bin)
  include(CPack)
endif()
