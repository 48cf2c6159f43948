"""ADOA and CADE as scikit-learn estimators. They know nothing of URLs."""
