# For a bright room.
dark: false
background: "#fbfbf9"
surface: "#eceef2"
text: "#1f2430"
muted: "#596273"
border: "#b9c0cc"
accent: "#1d56c4"
selection: "#d9e4fa"
healthy: "#17692c"
progressing: "#805400"
failing: "#b81f2e"
pods: ["#00628f", "#6f38bd", "#00695f", "#9c4600", "#a32478", "#4f6600", "#2f4fc0", "#6e5636"]
