# A version 1 theme with every role. Users have files like it, so it is never edited to suit the code.
dark: false
background: "#FDF6E3"
surface: "#eee8d5"
text: default
muted: bright_black
border: "#9Ab"
accent: Blue
selection: "#d5e5f0"
healthy: green
progressing: "#b58900"
failing: bright_red
pods: ["#268bd2", magenta, "#0aa"]
