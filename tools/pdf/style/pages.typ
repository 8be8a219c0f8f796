// The pages of the book: its front matter, parts, openings, headings and running heads.
#import "base.typ": *

// Each heading leaves a mark, from which the contents and the running heads are made.
#let mark(kind, number, title) = [#metadata((kind: kind, number: number, title: title))<mark>]
#let numbered(number, title) = if number in (none, "") { title } else [#number #h(0.45em)#title]

#let running-head = context {
  let earlier(name) = query(selector(name).before(here()))
  let next = query(selector(<mark>).after(here())).at(0, default: none)
  let on-page = next != none and next.location().page() == here().page()
  let current = if on-page { next } else { earlier(<mark>).at(-1, default: none) }
  let is-inside = earlier(<start>).len() > earlier(<end>).len()
  if not (is-inside or on-page and next.value.kind == "solution") { return }
  set text(size: 9.5pt, fill: muted, number-type: "old-style")
  let page-number = text(fill: black, folio(here()))
  if calc.even(here().page()) {
    [#page-number #h(1.5em) #spaced(earlier(<start>).last().value)]
  } else {
    let (kind, number, title) = current.value
    let words = if kind == "solution" [Solution ] + numbered(number, title)
    align(right)[#emph(words) #h(1.5em) #page-number]
  }
}

// Pages between <start> and <end> have a running head. Openings and blank pages lie outside.
#let headed(name, body) = [#metadata(name)<start>#body#metadata(none)<end>]

#let opening(kind, number, level, anchors, title) = {
  pagebreak(weak: true)
  block(inset: (top: 24mm), below: 13mm, width: 100%, {
    anchors
    mark("chapter", number, title)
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

#let section(within, depth, number, anchor, title) = {
  let is-main = depth == 1 and within != "Solution"
  show heading: it => block(sticky: true, above: 1.9em, below: 0.95em, {
    set par(justify: false)
    set text(if is-main { 13pt } else { 11.2pt }, weight: "semibold", hyphenate: false)
    anchor
    if is-main { mark(if within == "Chapter" { "section" } else { "unlisted" }, number, title) }
    let words = numbered(if number != none { text(fill: accent, number) }, title)
    if depth == 1 { words } else { emph(words) }
  })
  heading(depth: depth, numbered(number, title))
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
