# The terminal's own colours. NO_COLOR selects it too, and then drops them.
dark: true
background: "default"
surface: "default"
text: "default"
muted: "default"
border: "default"
accent: "blue"
selection: "default"
healthy: "green"
progressing: "yellow"
failing: "red"
pods: [cyan, magenta, green, blue, yellow]
