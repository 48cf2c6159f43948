"""Fitting the text model. Only a training imports this, because it loads scikit-learn."""
