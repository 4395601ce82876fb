"""Ridge and the lasso: standardised terms, their paths along the penalty, and its choice by cross-validation."""
