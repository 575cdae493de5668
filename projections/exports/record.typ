// The record of a run. Everything arrives as JSON, and Typst never reads a string as markup.
#let data = json(bytes(sys.inputs.data))

#let ink = rgb("1f2f46")
#let grey = rgb("5a6372")
#let rule = 0.4pt + rgb("c5cad2")
#let (red, amber) = (rgb("9c1c1c"), rgb("8a5a00"))
#let colours = (honey: rgb("1d6b3c"), jelly: amber, propolis: red, pending: ink, high: red, mid: amber, low: grey)

#let small(body) = text(8pt, fill: grey, body)
#let mono(body) = text(7pt, font: "DejaVu Sans Mono", body)
#let lines(..parts) = parts.pos().filter(part => part not in (none, "")).join(linebreak())
// A long word gets places to break, or it would run over the next column. Pieces are set from left to right.
#let wrapped(body, over: 18) = {
  show regex("[\\S\u{a0}\u{2007}\u{202f}--\\p{Arabic}\\p{Hebrew}]{" + str(over + 1) + ",}"): word => {
    word.text.clusters().chunks(6).map(piece => box(piece.join())).join()
  }
  body
}
#let listing(columns, titles, rows) = wrapped(text(9pt, table(
  columns: columns,
  stroke: (_, y) => (bottom: if y == 0 { 0.7pt + ink } else { rule }),
  inset: (x, _) => (left: if x == 0 { 0pt } else { 8pt }, right: 0pt, y: 5pt),
  table.header(..titles.map(title => small(strong(title)))),
  ..rows.flatten(),
)))
#let left-out(part) = if part.left_out != none { block(strong(part.left_out)) }
#let tier(row) = text(fill: colours.at(row.tier), strong(row.tier))
#let about(row) = lines(strong(row.label), if row.rule != row.label { small(row.rule) }, row.subject)
#let who(row) = lines(strong(row.name), small(row.person), row.time)

#set document(title: "Record of run " + data.id)
#set text(10pt, font: "Libertinus Serif", lang: "en", ligatures: false, hyphenate: false)
#set page(
  paper: "a4",
  margin: (x: 20mm, top: 18mm, bottom: 22mm),
  footer: context small({
    line(length: 100%, stroke: rule)
    v(-6pt)
    [Run #data.id, at log position #data.position #h(1fr) Page #counter(page).display("1 of 1", both: true)]
    if data.spelled [\ Characters that are invisible, or that no font here has, are printed as code points: \[U+…\].]
  }),
)
#show heading: it => block(above: 16pt, below: 7pt, sticky: true, text(12.5pt, fill: ink, it.body))

#small[#text(tracking: 0.4pt)[VERDICT LEDGER · RECORD OF A RUN] #h(1fr) As of #data.time]
#block(above: 10pt, below: 12pt, wrapped(text(19pt, fill: ink, strong(data.title))))

#let colour = colours.at(data.verdict)
#block(width: 100%, inset: 11pt, fill: colour.lighten(94%), stroke: (left: 3pt + colour), wrapped[
  #text(16pt, fill: colour, strong(upper(data.verdict))) #h(6pt) #text(fill: colour, data.meaning)

  #data.why
  #for notice in data.notices { parbreak() + strong(notice) }
])

#table(
  columns: data.figures.map(_ => 1fr),
  stroke: (x, _) => if x > 0 { (left: rule) },
  inset: (x, _) => (left: if x == 0 { 0pt } else { 8pt }, y: 3pt),
  ..data.figures.map(((name, value, remark)) => lines(small(strong(name)), text(16pt, value), small(remark))),
)

#wrapped(over: 40, table(
  columns: (24mm, 1fr),
  stroke: (_, y) => (top: if y == 0 { rule }, bottom: if y == data.facts.len() - 1 { rule }),
  inset: (x: 0pt, y: 4pt),
  ..data.facts.map(((name, value)) => (text(fill: grey, name), value)).flatten(),
))

= Findings
#if data.findings.rows == () [No rule was flagged.] else {
  left-out(data.findings)
  listing(
    (auto, auto, 2fr, 3fr, auto),
    ("Rank", "Tier", "Rule and subject", "Finding", "Kind"),
    data.findings.rows.enumerate(start: 1).map(((n, row)) => (str(n), tier(row), about(row), row.detail, row.bucket)),
  )
  small(data.buckets.map(((bucket, meaning)) => [#strong(bucket): #meaning.]).join(h(8pt)))
}

#if data.undecided.rows != () [
  = Undecided
  #left-out(data.undecided)
  #listing(
    (auto, 2fr, 3fr, auto),
    ("Tier", "Rule and subject", "Detail", "Status"),
    data.undecided.rows.map(row => (tier(row), about(row), row.detail, row.status)),
  )
]

= Decisions
#if data.decisions == () [Nobody has decided on this run.] else {
  listing(
    (44mm, 20mm, 1fr),
    ("Printed name and time", "Decision", "Meaning and reason"),
    data.decisions.map(row => (
      who(row),
      strong(row.decision),
      lines(
        emph(row.meaning),
        if row.reason != none [Reason: #row.reason],
        ..row.notes.map(strong),
        small[Position #row.position, on basis #row.basis],
      ),
    )),
  )
}

#if data.notes.rows != () {
  heading[Notes on answers]
  left-out(data.notes)
  listing((44mm, 1fr, 1fr), ("By and when", "Answers", "Note"), data.notes.rows.map(row => (who(row), row.answers, row.text)))
}

#if data.corrections.rows != () {
  heading[Corrections]
  left-out(data.corrections)
  listing(
    (44mm, 1fr, auto, 1fr),
    ("By and when", "Rule and subject", "Change", "Reason"),
    data.corrections.rows.map(row => (who(row), about(row), row.change, row.reason)),
  )
}

#block(breakable: false, above: 16pt)[
  = How to verify this record
  This record is a copy for reading, and is not signed. The run's signed bundle lets anyone decide every rule again, with
  no server. Compare the key below with one that you obtained separately, and give that one as KEY.

  #block(width: 100%, inset: 8pt, fill: luma(246), mono(lines(
    "verdict export --run " + data.id + " --output run.zip",
    "verdict verify run.zip --key KEY",
  )))
  #wrapped(over: 100, table(
    columns: (24mm, 1fr),
    stroke: none,
    inset: (x: 0pt, y: 3.5pt),
    small[Basis], mono(data.basis),
    small[Sheet digest], mono(data.digest),
    small[Key], mono(data.key),
    small[Checkpoint], mono(data.checkpoint),
  ))
]
