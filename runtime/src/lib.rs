//! The larkrein loop that commits and then acts, for any adapters.
