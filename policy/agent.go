package policy

// PhaseAgent marks an agent's traffic to its vendor. It leaves from the broker or from the agent's
// own container, so it grants the box nothing.
const PhaseAgent Phase = "agent"
