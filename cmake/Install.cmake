include(GNUInstallDirs)
include(CMakePackageConfigHelpers)

# Before 1.0, each minor version may change the interface.
set_target_properties(plait PROPERTIES VERSION ${PROJECT_VERSION}
  SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR} INSTALL_RPATH_USE_LINK_PATH ON)
install(TARGETS plait EXPORT plait INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
if(PLAIT_MPI)
  set_target_properties(plait-mpi PROPERTIES INSTALL_RPATH $ORIGIN INSTALL_RPATH_USE_LINK_PATH ON)
  install(TARGETS plait-mpi LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR})
endif()
install(FILES plait.h DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/plait)
install(DIRECTORY ${PLAIT_LAYERS} DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/plait
  FILES_MATCHING PATTERN *.h PATTERN *-inl.h EXCLUDE PATTERN cli EXCLUDE PATTERN module EXCLUDE)
install(FILES graph/graph.proto DESTINATION ${CMAKE_INSTALL_DATADIR}/plait)
install(FILES README.md LICENSE TYPE DOC)
install(DIRECTORY docs TYPE DOC)

# The library is shared and its headers include no others, so a user's project has nothing else to find.
set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/plait)
install(EXPORT plait NAMESPACE plait:: FILE plait-config.cmake DESTINATION ${package_folder})
write_basic_package_version_file(plait-config-version.cmake COMPATIBILITY SameMinorVersion)
install(FILES ${PROJECT_BINARY_DIR}/plait-config-version.cmake DESTINATION ${package_folder})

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
