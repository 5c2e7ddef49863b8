//! The headline ratios as an SVG bar chart.

const WIDTH: usize = 760;
const TOP: usize = 48;
const ROW: usize = 46;
const BARS_LEFT: usize = 330;
const LONGEST_BAR: f64 = 270.0;

/// The chart has a background of its own, so it is legible even where a page's theme is not the system's.
const STYLE: &str = "
text { font: 13px system-ui, sans-serif; fill: #1f2328 }
.back { fill: #ffffff } .own { fill: #0969da } .peer { fill: #afb8c1 } .note { fill: #59636e; font-size: 11px }
.strong { font-weight: 600; font-size: 15px }
@media (prefers-color-scheme: dark) {
  text { fill: #f0f6fc }
  .back { fill: #0d1117 } .own { fill: #4493f8 } .peer { fill: #59636e } .note { fill: #9198a1 }
}";

/// The CPU time of the gateway and of a peer for the same work. Its texts must hold no markup.
pub struct Headline {
    pub work: String,
    pub peer: String,
    pub own_us: f64,
    pub peer_us: f64,
}

pub fn svg(headlines: &[Headline]) -> String {
    let height = TOP + ROW * headlines.len() + 4;
    let rows: String =
        headlines.iter().enumerate().map(|(at, headline)| row(headline, TOP + ROW * at)).collect();
    let (title, right) = ("CPU time for the same work (shorter is better)", WIDTH - 16);
    format!(
        r#"<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{height}" viewBox="0 0 {WIDTH} {height}" role="img">
<title>{title}</title>
<style>{STYLE}</style>
<rect class="back" width="{WIDTH}" height="{height}" rx="6"/>
<text class="strong" x="16" y="28">{title}</text>
<rect class="own" x="450" y="19" width="10" height="10"/><text class="note" x="465" y="28">a2a-gateway</text>
<rect class="peer" x="550" y="19" width="10" height="10"/><text class="note" x="565" y="28">peer</text>
<text class="note" x="{right}" y="28" text-anchor="end">work over peer's</text>
{rows}</svg>
"#
    )
}

/// Each row has its own scale, on which the longer bar has the full length.
fn row(Headline { work, peer, own_us, peer_us }: &Headline, top: usize) -> String {
    let bar = |class, us: f64, y: usize| {
        let length = LONGEST_BAR * us / own_us.max(*peer_us);
        let (x, baseline) = (BARS_LEFT as f64 + length + 6.0, y + 11);
        let time = crate::report::figure(us);
        format!(
            r#"<rect class="{class}" x="{BARS_LEFT}" y="{y}" width="{length:.1}" height="13" rx="2"/><text class="note" x="{x:.1}" y="{baseline}">{time} µs</text>"#
        )
    };
    let (own_bar, peer_bar) = (bar("own", *own_us, 2), bar("peer", *peer_us, 18));
    let (right, ratio) = (WIDTH - 16, peer_us / own_us);
    format!(
        r#"<g transform="translate(0 {top})">
<text x="16" y="13">{work}</text><text class="note" x="16" y="29">beside {peer}</text>
{own_bar}
{peer_bar}
<text class="strong" x="{right}" y="22" text-anchor="end">{ratio:.1}x</text>
</g>
"#
    )
}
