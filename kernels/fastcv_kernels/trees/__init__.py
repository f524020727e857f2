"""Decision trees that equal scikit-learn's to the last bit."""
