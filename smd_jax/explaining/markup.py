"""The frame and the styles of every page that we write."""

import base64
import hashlib
import html

from smd_jax.explaining.wording import visible

BLUE, ORANGE = (47, 124, 246), (240, 120, 24)

# Every rule lies under `.smd`, so that none reaches the rest of a notebook. Text takes its colour
# from around it and tints are translucent, so one set of rules suits light and dark themes.
_STYLES = """
.smd{font:15px/1.5 system-ui,sans-serif;text-align:left;overflow-wrap:anywhere;
 --line:rgba(128,128,128,.3);--wash:rgba(128,128,128,.08);--up:47,124,246;--down:240,120,24;
 print-color-adjust:exact}
.smd *{box-sizing:border-box}
.smd h1{font-size:1.5em;line-height:1.2;margin:0 0 .5em}
.smd h2{font-size:1.05em;font-weight:600;margin:1.5em 0 .15em}
.smd p{margin:.3em 0;text-align:left}
.smd .soft{opacity:.72;font-size:.88em;font-weight:400}
.smd .big{font-size:1.9em;font-weight:600;line-height:1.2;font-variant-numeric:tabular-nums}
.smd .note{border-left:3px solid rgb(var(--down));padding-left:.6em}
.smd .panels{display:flex;flex-wrap:wrap;gap:0 2.5em}
.smd .panels>*{flex:1 1 19em;min-width:0}
.smd .panels>.grows{flex:1 1 auto}
.smd .panels>*>.soft{contain:inline-size;margin-bottom:.7em}
.smd .scroll{overflow:auto;max-width:100%}
.smd .passage{display:flex;gap:.6em;align-items:baseline;margin:.35em 0}
.smd .passage>.soft{flex:none;width:2.6em}
.smd .passage>div{min-width:0;font-size:1.08em;line-height:1.75;max-height:15em;overflow:auto}
.smd .word{border-radius:3px;padding:.1em .08em}
.smd .alone{text-decoration:underline dashed;text-decoration-thickness:1px;
 text-underline-offset:.25em}
.smd table{border-collapse:collapse;border:0;margin:0;font-size:1em;table-layout:auto;color:inherit;
 font-variant-numeric:tabular-nums}
.smd table tr,.smd table tbody tr:nth-child(n){background:none;border:0}
.smd table th,.smd table td{border:0;padding:.25em .5em;text-align:left;vertical-align:middle}
.smd .rows{width:100%}
.smd table.rows th,.smd table.rows td{border-bottom:1px solid var(--line)}
.smd table.rows th{font-weight:600}
.smd table .number{text-align:right;white-space:nowrap}
.smd .bar{height:.7em;border-radius:2px;min-width:2px}
.smd .ribbons{display:grid;grid-template-columns:fit-content(38%) minmax(0,1fr) fit-content(38%);
 gap:6px;align-items:center;max-width:26em}
.smd .ribbons>div{min-width:0}
.smd .ribbons>div:first-child{text-align:right}
.smd .ribbons>div>div{height:24px;line-height:24px;white-space:nowrap;overflow:hidden;
 text-overflow:ellipsis}
.smd .ribbons .alone{opacity:.72}
.smd .ribbons svg{width:100%;max-width:none}
.smd .ribbons path{fill:none;vector-effect:non-scaling-stroke}
.smd table.heat{font-size:13px;line-height:1.2;overflow-wrap:normal}
.smd table.heat th{font-weight:400;white-space:nowrap;text-align:right;padding:0 6px 0 0}
.smd table.heat thead th{vertical-align:bottom;text-align:center;padding:0 0 5px}
.smd table.heat thead bdi{display:inline-block;writing-mode:vertical-rl;vertical-align:bottom}
.smd table.heat td{width:24px;height:24px;padding:0;border:1px solid rgba(128,128,128,.18)}
.smd mark{background:rgba(var(--down),.3);color:inherit;border-radius:3px;padding:.05em .1em}
.smd .pair{display:grid;grid-template-columns:minmax(0,1fr) minmax(0,1fr) 2.6em;gap:0 .8em;
 margin:.3em 0}
.smd .pair>div{padding:.15em .5em;border-left:3px solid transparent}
.smd .pair>.number{padding:.25em 0 0;border:0}
.smd .pair>.shared{border-color:rgb(var(--up));background:rgba(var(--up),.08)}
.smd .pair>.changed{border-color:rgb(var(--down));background:rgba(var(--down),.06)}
.smd .pair>.own{border-color:var(--line)}
.smd .sides summary{cursor:pointer;padding:.25em .6em;border-left:3px solid rgb(var(--up));
 background:rgba(var(--up),.08)}
.smd img{width:100%;max-width:30em;aspect-ratio:1;image-rendering:pixelated;
 border:1px solid var(--line)}
"""
_PAGE_STYLES = """
:root{color-scheme:light dark}
body{margin:0 auto;max-width:62rem;padding:1.5rem 1rem 3rem;color:#1c2128;background:#fff}
@media (prefers-color-scheme:dark){body{color:#e4e8ee;background:#14171c}}
"""
_POLICY = "default-src 'none'; style-src 'unsafe-inline'; img-src data:"


def text(value: object, most: int | None = None) -> str:
    """A user's text, safe in an element or an attribute."""
    return html.escape(visible(str(value), most))


def isolated(value: object, most: int | None = None) -> str:
    """A user's text whose direction of writing leaves its neighbours alone."""
    return f"<bdi>{text(value, most)}</bdi>"


def colour(value: float, strength: float = 1.0) -> str:
    """Blue above zero and orange below, with the value's size, from 0 to 1, as opacity."""
    return f"rgba(var(--{'up' if value >= 0 else 'down'}),{min(abs(value), 1) * strength:.2f})"


def section(title: str, hint: str, body: str, kind: str = "") -> str:
    """All of the arguments are markup."""
    return f'<section class="{kind}"><h2>{title}</h2><p class="soft">{hint}</p>{body}</section>'


def panels(*sections: str) -> str:
    """Side by side where there is room."""
    return f'<div class="panels">{"".join(sections)}</div>'


def fragment(body: str) -> str:
    """For a notebook, whose MathJax would otherwise typeset a text between dollar signs."""
    return f'<div class="smd tex2jax_ignore mathjax_ignore"><style>{_STYLES}</style>{body}</div>'


def page(title: str, body: str, styles: str = "", script: str = "") -> str:
    """No script may run in it but this one."""
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    policy = _POLICY + f"; script-src 'sha256-{digest}'" * bool(script)
    script = script and f"<script>{script}</script>"
    return (
        '<!doctype html>\n<html lang="en"><head><meta charset="utf-8">'
        '<meta name="viewport" content="width=device-width, initial-scale=1">'
        f'<meta http-equiv="Content-Security-Policy" content="{policy}">'
        f"<title>{text(title)}</title><style>{_PAGE_STYLES}{_STYLES}{styles}</style></head>\n"
        f'<body><main class="smd">{body}</main>{script}</body></html>\n'
    )
