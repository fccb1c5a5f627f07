file(GLOB_RECURSE library_files CONFIGURE_DEPENDS RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}" ClearConeLib/*.py)

# The self-test needs a running server, so it is no part of the build's tests.
slicerMacroBuildScriptedModule(
  NAME ClearCone
  SCRIPTS ClearCone.py ${library_files}
  RESOURCES Resources/Icons/ClearCone.png Resources/UI/ClearCone.ui Resources/UI/Review.ui Resources/UI/Synthesis.ui
  WITH_GENERIC_TESTS
  )
