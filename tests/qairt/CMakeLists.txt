add_executable(npu_driver npu_driver.cpp)
target_link_libraries(npu_driver PRIVATE triga_placement)
add_dependencies(npu_driver triga_probe)
if(TARGET triga_qairt)
  add_dependencies(npu_driver triga_qairt)
endif()

add_library(fake_qnn MODULE fake_qnn.cpp)
add_library(stale_qairt_plugin MODULE stale_plugin.cpp)
target_link_libraries(stale_qairt_plugin PRIVATE triga_base)
set_target_properties(fake_qnn stale_qairt_plugin PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/lib
                                                             CXX_VISIBILITY_PRESET default)
