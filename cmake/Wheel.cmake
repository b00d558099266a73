# What a wheel holds beside the Python sources. The front ends look for their modules beside their own library.
function(plait_install_in_wheel target folder rpath)
  if(TARGET ${target})
    set_target_properties(${target} PROPERTIES INSTALL_RPATH ${rpath} INSTALL_RPATH_USE_LINK_PATH ON)
    install(TARGETS ${target} DESTINATION ${folder})
  endif()
endfunction()

foreach(target IN ITEMS plait_core plait_frontends plait-mat-reader plait-pictures plait-mpi)
  plait_install_in_wheel(${target} plait/lib $ORIGIN)
endforeach()
plait_install_in_wheel(plait-cli plait/bin $ORIGIN/../lib)
plait_install_in_wheel(plait-python plait $ORIGIN/lib)
install(FILES ${PROJECT_BINARY_DIR}/python/plait/_core.pyi DESTINATION plait)
