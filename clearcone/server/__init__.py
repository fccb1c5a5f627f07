"""The MONAI Label app: tasks, uploads, the job queue, routes and the guard. No image logic."""
