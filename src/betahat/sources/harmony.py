from betahat.sources.kinds import without as without  # TRANSITIONAL
