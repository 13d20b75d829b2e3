"""The layout. Only the terminal's sixteen colours are used, and never as a background."""

CSS = """
Pager { height: 1fr; }
Home { padding: 0 1; }
Home, ModalScreen { overflow: hidden; }
#status { padding: 0 1; }

Composer { height: auto; }
Editor, Editor:focus {
    height: auto;
    max-height: 12;
    border: round ansi_bright_black;
    scrollbar-size: 0 0;
}
Editor.shell, Editor.shell:focus { border: round ansi_magenta; }
Editor .text-area--placeholder { color: ansi_default; text-style: dim; }
Editor .text-area--cursor, Editor .text-area--selection {
    color: ansi_default !important;
    background: ansi_default !important;
    text-style: reverse;
}

Card { height: auto; border: round ansi_yellow; padding: 0 1; }
Card Pager { height: auto; }

Tasks { padding: 0 1; background: ansi_default; }

Panel { align-vertical: bottom; }
Panel.first, AskKey { align: center middle; }
Panel.first > Vertical, AskKey > Vertical { max-width: 90; }
AskKey Input, AskKey Input:focus { border: round ansi_bright_black; padding: 0 1; }
Panel > Vertical, AskKey > Vertical {
    height: auto;
    border: round ansi_cyan;
    padding: 0 1;
    margin: 0 1;
}
Panel Pager { height: auto; max-height: 70vh; }
Panel .rows Pager { max-height: 25vh; }
"""
