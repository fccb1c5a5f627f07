# The 3D Slicer extension's build. The library and the server are installed with pip.
cmake_minimum_required(VERSION 3.28.0 FATAL_ERROR)

project(ClearCone)

# The Extensions Index reads these lines as text, so they hold no variables.
# The project has no public address yet: example.org stands for it, here and in ClearCone.json.
set(EXTENSION_HOMEPAGE "https://example.org/SlicerClearCone/docs/slicer.md")
set(EXTENSION_CONTRIBUTORS "The ClearCone project")
set(EXTENSION_DESCRIPTION "Turns a cone-beam CT into a synthetic CT, and tells whether the treatment plan still fits.")
set(EXTENSION_ICONURL "https://example.org/SlicerClearCone/slicer_extension/Resources/Icons/ClearCone.png")
set(EXTENSION_SCREENSHOTURLS "https://example.org/SlicerClearCone/docs/images/slicer-review.png https://example.org/SlicerClearCone/docs/images/slicer-compare.png")
set(EXTENSION_LICENSE_FILE "${CMAKE_CURRENT_SOURCE_DIR}/LICENSE")
set(EXTENSION_DEPENDS "NA")

find_package(Slicer REQUIRED)
include(${Slicer_USE_FILE})

add_subdirectory(slicer_extension)

include(${Slicer_EXTENSION_GENERATE_CONFIG})
include(${Slicer_EXTENSION_CPACK})
