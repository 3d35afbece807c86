"""Everything that a key can do. Bindings, help, the footer and the command palette all come from here."""

from msgspec import Struct


class Action(Struct, frozen=True):
    id: str  # `group.verb`. Users' configs name it, so it never changes.
    keys: str
    description: str
    hint: str = ""  # Its word in the footer, if it has a place there.
    yields: bool = False  # It is newer than configs that may have bound its key, so such a binding wins over it.

    @property
    def group(self) -> str:
        return group_of(self.id)

    @property
    def verb(self) -> str:
        return self.id.partition(".")[2]


def group_of(action_id: str) -> str:
    return action_id.partition(".")[0]


GROUPS = {
    "app": "Everywhere",
    "move": "Moving",
    "list": "Specs, pods and events",
    "spec": "Specs",
    "tree": "Pods",
    "view": "Views, in Specs and Pods",
    "act": "Actions, in Specs and Pods",
    "events": "Events",
    "logs": "Logs",
    "text": "Logs and viewers",
    "viewer": "Viewers",
    "masked": "YAML, a previous run or a record",
    "apply": "Before applying",
    "confirm": "Before acting",
    "history": "History",
    "why": "Why",
    "errors": "Errors",
    "details": "Details",
    "replay": "In a replay",
}

# The groups that are live at once. Within each of these, a key has one meaning.
PLACES = {
    "specs": ("spec", "view", "act", "list", "move", "app", "replay"),
    "tree": ("tree", "view", "act", "list", "move", "app", "replay"),
    "events": ("events", "list", "move", "app", "replay"),
    "logs": ("logs", "text", "move", "app", "replay"),
    "viewer": ("viewer", "text", "move"),
    "masked": ("masked", "viewer", "text", "move"),
    "apply": ("apply", "viewer", "text", "move"),
    "confirm": ("confirm",),
    "history": ("history", "viewer", "list", "move"),
    "why": ("why", "viewer", "text", "move"),
    "errors": ("errors", "viewer", "list", "move"),
    "details": ("details", "viewer", "text", "move"),
}

# Each digit is an action of its own, so that each can be rebound, or yield, alone.
NUMBERED_NEIGHBOURS = tuple(
    Action(f"details.neighbour-{number}", str(number), f"Open related object {number}", yields=True)
    for number in range(1, 10)
)

ACTIONS = (
    Action("app.unhealthy", "z,ctrl+z", "Show only what is unhealthy, or everything", "unhealthy"),
    Action("app.next-pane", "tab", "Next pane", "pane"),
    Action("app.previous-pane", "shift+tab", "Previous pane"),
    Action("app.logs", "l", "Logs of what is selected, full screen", "logs"),
    Action("app.forward", "F", "Start or stop a port-forward", "forward"),
    Action("app.full-screen", "f", "Toggle full screen", "full"),
    Action("app.back", "escape", "Leave a filter, full screen or selection"),
    Action("app.theme", "T", "Choose a theme"),
    Action("app.record", "ctrl+r", "Start or stop a recording", yields=True),
    Action("app.palette", "colon,ctrl+p", "Command palette"),
    Action("app.help", "question_mark", "These keys", "help"),
    Action("app.quit", "q", "Quit", "quit"),
    Action("move.up", "up,k", "Up"),
    Action("move.down", "down,j", "Down"),
    Action("move.page-up", "pageup,ctrl+b", "Page up"),
    Action("move.page-down", "pagedown,ctrl+f", "Page down"),
    Action("move.top", "g,home", "To the top"),
    Action("move.bottom", "G,end", "To the bottom; logs follow again"),
    Action("list.filter", "slash", "Filter; a leading ! inverts", "filter"),
    Action("spec.open", "enter,right", "To the spec's pods"),
    Action("spec.why", "w", "Why it is failing", "why", yields=True),
    Action("spec.new", "n", "New spec", "new"),
    Action("spec.edit", "e", "Edit it, and save it to the config", "edit"),
    Action("spec.edit-file", "E", "Edit in $EDITOR"),
    Action("spec.duplicate", "c", "Edit a copy"),
    Action("spec.disable", "x", "Disable or enable"),
    Action("spec.delete", "D", "Delete the spec; the cluster is not touched"),
    Action("spec.undo", "u", "Undo the last change to a spec"),
    Action("spec.apply", "a", "Apply its manifests, after showing the diff", "apply"),
    Action("spec.previous-run", "p", "Log of the run that crashed", "previous run"),
    Action("spec.shell", "s", "Shell in one of its ready pods", "shell", yields=True),
    Action("spec.context", "C", "Switch context"),
    Action("spec.namespace", "N", "Switch namespace", "namespace"),
    Action("tree.details", "enter,d", "Details, with events", "details"),
    Action("tree.why", "w", "Why it is failing", "why", yields=True),
    Action("tree.errors", "e", "Errors in its logs, counted by pattern", "errors", yields=True),
    Action("tree.shell", "s", "Shell in the container", "shell", yields=True),
    Action("tree.yaml", "y", "YAML", "yaml"),
    Action("tree.previous-run", "p", "Log of the previous run", "previous run"),
    Action("tree.copy-name", "c", "Copy the name"),
    Action("tree.copy-exec", "C", "Copy a kubectl exec line"),
    Action("tree.expand", "right", "Open, down to a pod's containers"),
    Action("tree.collapse", "left", "Close"),
    Action("tree.fold", "space", "Open or close"),
    Action("tree.owner", "J", "To the owner"),
    Action("view.next-failure", "right_square_bracket", "To the next failure", "next failure", yields=True),
    Action("view.previous-failure", "left_square_bracket", "To the previous failure", yields=True),
    Action("view.full-tree", "X", "Toggle the full tree of owners and objects", yields=True),
    Action("view.table", "W", "Toggle a table of pods", "table", yields=True),
    Action("act.history", "h", "History of revisions", "history", yields=True),
    Action("act.rollback", "U", "Roll back to the last revision that worked", "roll back", yields=True),
    Action("act.restart", "r", "Restart", yields=True),
    Action("act.pause", "P", "Pause or resume", yields=True),
    Action("act.scale", "S", "Scale", yields=True),
    Action("act.run-now", "t", "Run a CronJob now", yields=True),
    Action("act.delete-pod", "ctrl+d", "Delete a pod", yields=True),
    Action("events.jump", "enter", "Go to that moment in the log", "show in log"),
    Action("events.details", "d", "In full, with the run's last lines", "details"),
    Action("logs.expand", "enter", "Expand the record", "expand"),
    Action("logs.filter", "ampersand", "Filter lines; a leading ! inverts", "filter"),
    Action("logs.flip", "x", "Switch between search and filter"),
    Action("logs.level", "v", "Lowest level to show: all, info, warn, error", "level"),
    Action("logs.newest", "o", "Toggle only the newest revision's logs"),
    Action("logs.raw", "r", "Toggle raw lines", "raw"),
    Action("logs.timestamps", "t", "Toggle timestamps"),
    Action("logs.pause", "s", "Pause or follow"),
    Action("logs.history", "0", "Load all history that the node has"),
    Action("text.search", "slash", "Search", "search"),
    Action("text.next-match", "n", "Next match"),
    Action("text.previous-match", "N", "Previous match"),
    Action("text.wrap", "w", "Toggle wrapping", "wrap"),
    Action("text.left", "left", "Scroll left"),
    Action("text.right", "right", "Scroll right"),
    Action("text.copy", "c", "Copy the selection, the line, or else all", "copy"),
    Action("text.save", "ctrl+s", "Save to a new file in the working directory"),
    Action("masked.reveal", "R", "Reveal or hide masked values", "reveal", yields=True),
    Action("apply.confirm", "y", "Apply", "apply"),
    Action("apply.force", "F", "Run the dry run again, forcing conflicts", "force"),
    Action("confirm.yes", "y", "Confirm; any other key cancels"),
    Action("history.compare", "enter", "Compare with the marked one, or the one before", "compare", yields=True),
    Action("history.mark", "space", "Mark one to compare with", "mark", yields=True),
    Action("history.rollback", "U", "Roll back to this one", "roll back", yields=True),
    Action("why.markdown", "m", "Copy it as Markdown, for a ticket", "copy Markdown", yields=True),
    Action("why.next", "C", "Copy the command of the next step", "copy next step", yields=True),
    Action("errors.example", "enter", "Open an example", "example", yields=True),
    Action("details.neighbours", "o", "Choose a related object to open", "related", yields=True),
    *NUMBERED_NEIGHBOURS,
    Action("details.yaml", "y", "YAML of the object in view", "yaml", yields=True),
    Action("replay.play", "R", "Play or pause", yields=True),
    Action("replay.back", "comma", "Seek back", yields=True),
    Action("replay.ahead", "full_stop", "Seek ahead", yields=True),
    Action("replay.previous-mark", "left_curly_bracket", "To the previous mark", yields=True),
    Action("replay.next-mark", "right_curly_bracket", "To the next mark", yields=True),
    Action("replay.start", "left_parenthesis", "To the start", yields=True),
    Action("replay.end", "right_parenthesis", "To the end", yields=True),
    Action("replay.slower", "minus", "Play more slowly", yields=True),
    Action("replay.faster", "plus", "Play faster", yields=True),
    Action("viewer.close", "escape,q", "Close", "close"),
)
