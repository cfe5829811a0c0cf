# Installs the library, its header and what find_package(gpuops) reads.
include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

set(package_dir "${CMAKE_INSTALL_LIBDIR}/cmake/gpuops")
configure_package_config_file(cmake/gpuopsConfig.cmake.in gpuopsConfig.cmake
  INSTALL_DESTINATION "${package_dir}" PATH_VARS CMAKE_INSTALL_INCLUDEDIR CMAKE_INSTALL_LIBDIR
  NO_SET_AND_CHECK_MACRO NO_CHECK_REQUIRED_COMPONENTS_MACRO)
write_basic_package_version_file(gpuopsConfigVersion.cmake COMPATIBILITY SameMinorVersion)

install(TARGETS gpuops)
install(DIRECTORY include/ TYPE INCLUDE)
install(
  FILES
    cmake/locate_torch.cmake
    "${PROJECT_BINARY_DIR}/gpuopsConfig.cmake"
    "${PROJECT_BINARY_DIR}/gpuopsConfigVersion.cmake"
  DESTINATION "${package_dir}")
