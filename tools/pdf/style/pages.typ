// The pages of the book: its front matter, parts, openings, headings and running heads.
#import "base.typ": *

// Each heading leaves a mark, from which the contents and the running heads are made.
#let mark(kind, number, title) = [#metadata((kind: kind, number: number, title: title))<mark>]
#let numbered(number, title) = if number in (none, "") { title } else [#number #h(0.45em)#title]
#let depth = state("depth", 1) // of the current chapter, among the bookmarks

#let running-head = context {
  let now = here().page()
  let next = query(selector(<mark>).after(here())).at(0, default: none)
  let starts-here = next != none and next.location().page() == now
  let earlier = query(selector(<mark>).before(here()))
  let is-blank = query(selector(<end>).before(here())).len() > query(selector(<start>).before(here())).len() - 1
  if is-blank { return }
  let marks = earlier + if starts-here { (next,) }
  set text(size: 9.5pt, fill: muted, number-type: "old-style")
  let number = text(fill: black, folio(here()))
  if calc.even(now) {
    let outer = query(selector(<start>).before(here())).last().value
    [#number #h(1.5em) #spaced(outer)]
  } else {
    let inner = marks.last().value
    align(right)[#emph(numbered(inner.number, inner.title)) #h(1.5em) #number]
  }
}

// Pages between <start> and <end> have a running head. Openings and blank pages lie outside.
#let headed(name, body) = [#metadata(name)<start>#body#metadata(none)<end>]

#let opening(kind, number, level, anchors, title) = {
  pagebreak(weak: true)
  block(inset: (top: 24mm), below: 13mm, width: 100%, {
    anchors
    mark(if number == "" { "unnumbered" } else { "chapter" }, number, title)
    set par(justify: false, leading: 0.45em)
    if number != "" { block(below: 6mm, text(14pt, fill: accent, spaced[#kind #number])) }
    show heading: block(text(25pt, weight: "regular", hyphenate: false, title))
    heading(level: level, numbered(number, title))
    block(above: 6mm, line(length: 100%, stroke: 0.6pt + accent))
  })
  place(bottom + center, dy: 13mm, pdf.artifact(context {
    text(9.5pt, number-type: "old-style", folio(here()))
  }))
}

#let chapter(kind, number, in-part, anchors, title, body) = {
  let level = if in-part { 2 } else { 1 }
  opening(kind, number, level, anchors, title)
  set heading(offset: level)
  headed(if number == "" { title } else [#kind #number #h(0.6em) #title], body)
}

#let titled(depth, anchor, size, style, words) = {
  show heading: it => block(sticky: true, above: 1.9em, below: 0.95em, {
    set par(justify: false)
    set text(size, hyphenate: false, ..style)
    anchor + words
  })
  heading(depth: depth, words)
}

#let section(depth, number, anchor, title) = if depth == 1 {
  let words = numbered(if number != none { text(fill: accent, number) }, title)
  titled(1, anchor + mark("section", number, title), 13pt, (weight: "semibold"), words)
} else {
  titled(depth, anchor, 11.5pt, (weight: "semibold", style: "italic"), title)
}

#let solution-section(depth, number, anchor, title) = {
  let style = if depth == 1 { "normal" } else { "italic" }
  titled(depth, anchor, 11.5pt, (weight: "semibold", style: style), title)
}

// Solutions run on, one after another.
#let solution(number, anchors, title, body) = headed([Solutions to the exercises], {
  block(sticky: true, breakable: false, above: 14mm, below: 5mm, {
    anchors + mark("solution", number, title)
    set par(justify: false)
    block(below: 3mm, line(length: 100%, stroke: 0.6pt + accent))
    block(below: 3.5mm, text(11pt, fill: accent, spaced[Solution #number]))
    show heading: block(text(16pt, weight: "regular", hyphenate: false, title))
    heading(level: 2, numbered(number, title))
  })
  set heading(offset: 2)
  body
})

#let part(number, title) = {
  pagebreak(weak: true, to: "odd")
  block(inset: (top: 62mm), width: 100%, {
    mark("part", number, title)
    set align(center)
    set par(justify: false)
    if number != "" { block(below: 7mm, text(15pt, fill: accent, spaced[Part #number])) }
    show heading: block(text(30pt, weight: "regular", hyphenate: false, title))
    heading(level: 1, numbered(number, title))
    block(above: 9mm, line(length: 28mm, stroke: 0.6pt + accent))
  })
  pagebreak(to: "odd")
}
