from betahat.sources.prefetch import prefetched

ahead = prefetched  # TRANSITIONAL
