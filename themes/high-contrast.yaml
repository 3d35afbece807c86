# Every text colour has a contrast of at least 7:1.
dark: true
background: "#000000"
surface: "#161616"
text: "#ffffff"
muted: "#d0d0d0"
border: "#b0b0b0"
accent: "#66d9ff"
selection: "#002a5c"
healthy: "#55ff77"
progressing: "#ffe14d"
failing: "#ffa8a8"
pods: ["#66d9ff", "#e0b8ff", "#5cffe0", "#ffc080", "#ffb3e6", "#d4ff66"]
