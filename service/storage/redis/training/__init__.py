"""Known attacks, trainings, and the models that they publish."""
