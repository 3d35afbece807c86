# Blue, yellow and orange take the place of green and red, after Okabe and Ito's palette.
dark: true
background: "#15171a"
surface: "#22252a"
text: "#e6e6e6"
muted: "#9ba1a9"
border: "#454b54"
accent: "#d9a0c4"
selection: "#2f3640"
healthy: "#56b4e9"
progressing: "#f0e442"
failing: "#ff8c42"
pods: ["#56b4e9", "#e69f00", "#3fc9a0", "#d9a0c4", "#f0e442", "#b8c4ff"]
