# The 3D Slicer extension's build. The library and the server are installed with pip.
cmake_minimum_required(VERSION 3.16.3...3.28.0 FATAL_ERROR)

project(ClearCone)

# The project has no public address yet. Until it has, these name the files of this checkout.
set(ClearCone_URL "file://${CMAKE_CURRENT_SOURCE_DIR}" CACHE STRING "Where the repository's files are served")

set(EXTENSION_HOMEPAGE "${ClearCone_URL}/docs/slicer.md")
set(EXTENSION_CONTRIBUTORS "The ClearCone project")
set(EXTENSION_DESCRIPTION "Turns a cone-beam CT into a synthetic CT, and compares it with the planning CT.")
set(EXTENSION_ICONURL "${ClearCone_URL}/slicer_extension/Resources/Icons/ClearCone.png")
set(EXTENSION_SCREENSHOTURLS "${ClearCone_URL}/docs/images/slicer-compare.png")
set(EXTENSION_LICENSE_FILE "${CMAKE_CURRENT_SOURCE_DIR}/LICENSE")
set(EXTENSION_DEPENDS "NA")

find_package(Slicer REQUIRED)
include(${Slicer_USE_FILE})

add_subdirectory(slicer_extension)

include(${Slicer_EXTENSION_GENERATE_CONFIG})
include(${Slicer_EXTENSION_CPACK})
