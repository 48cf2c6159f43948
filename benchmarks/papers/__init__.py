"""The experiments of the ADOA and CADE papers, rerun on this project's estimators."""
