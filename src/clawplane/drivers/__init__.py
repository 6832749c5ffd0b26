"""The bundled Drivers, a folder for each capability."""
