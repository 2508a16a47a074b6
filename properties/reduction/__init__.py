"""Making a failing graph as small and as plain as the failure allows."""
