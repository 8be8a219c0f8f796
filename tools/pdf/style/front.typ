// The whole book's settings, with its title page, imprint and contents.
#import "base.typ": *
#import "pages.typ": chapter, running-head

#let contents-line(mark) = {
  let (kind, number, title) = mark.value
  let row(indent, width, leader) = link(mark.location(), grid(
    columns: (indent, width, 1fr, 2.4em),
    align: (left, left, left, right + bottom),
    [], number, [#title #box(width: 1fr, leader)], folio(mark.location()),
  ))
  let dots = pdf.artifact(text(fill: muted, repeat(gap: 0.45em, justify: false)[.]))
  set block(breakable: false)
  if kind == "part" {
    let words = if number == "" { title } else [Part #number #h(0.7em) #title]
    set text(13pt, fill: accent)
    block(sticky: true, above: 1.8em, link(mark.location(), spaced(words)))
  } else if kind == "chapter" {
    set text(weight: "semibold")
    let has-sections = number.contains(regex("\\d"))
    block(sticky: has-sections, above: 1.1em, row(0em, if number == "" { 0em } else { 2em }, none))
  } else if kind != "unlisted" {
    block(above: 0.55em, text(10pt, row(2.2em, 3em, align(right, dots))))
  }
}

#let title-pages(title, author, edition, licence, site, repository) = {
  set par(justify: false)
  v(48mm)
  block(width: 75%, below: 9mm, text(38pt, hyphenate: false, par(leading: 0.45em, title)))
  line(length: 100%, stroke: 0.8pt + accent)
  text(15pt, style: "italic", author)
  v(1fr)
  if edition != none { text(14pt, fill: accent, spaced(edition)) }
  pagebreak()
  v(1fr)
  set text(9.5pt)
  par[#emph(title) \ #author]
  par(licence)
  if site != none { par[The book is also a website, with its notebooks: #link(site)] }
  if repository != none { par[Its source is at #link(repository)] }
  par[The code that draws most figures is left out here. It is in the notebooks,
    and on the website, where some of the figures have sliders.]
  par[Set with Typst in Libertinus Serif, New Computer Modern Math and DejaVu Sans Mono.]
}

#let book(
  front, rest, title: "", author: "", edition: none, licence: "", site: none, repository: none,
) = {
  set document(title: title, author: author, description: edition)
  set page(
    paper: "a4",
    margin: (inside: 31mm, outside: 33mm, top: 30mm, bottom: 29mm),
    header: running-head,
    header-ascent: 8mm,
    footer: none,
    numbering: "i",
  )
  set text(font: serif, size: 11pt, lang: "en", region: "GB", costs: (hyphenation: 200%))
  set par(justify: true, leading: 0.62em, spacing: 1.05em)
  set list(indent: 0.6em, body-indent: 0.6em, spacing: 0.8em, marker: text(fill: accent)[•])
  set enum(indent: 0.3em, body-indent: 0.6em, spacing: 0.8em)
  set line(stroke: 0.4pt)
  show math.equation: set text(size: 0.96em)

  title-pages(title, author, edition, licence, site, repository)
  chapter("", "", false, none, [Contents], context {
    set par(justify: false)
    query(<mark>).slice(1).map(contents-line).join()
  })
  front
  pagebreak(weak: true, to: "odd")
  set page(numbering: "1")
  counter(page).update(1)
  rest
}
