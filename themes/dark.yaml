# The default.
dark: true
background: "#14171f"
surface: "#1e2330"
text: "#d8dee9"
muted: "#9aa4b6"
border: "#3d4559"
accent: "#7aa8f7"
selection: "#2b3653"
healthy: "#8fd18a"
progressing: "#e8c070"
failing: "#ff8088"
pods: ["#7dcfff", "#c3a6ff", "#73daca", "#f5a97f", "#f0a6d8", "#b5d47a", "#8aadf4", "#d9c9a0"]
