# How ready a web site is for crawlers, scored from a scanner's geo-report/v1 file.
slug: site-readiness
name: Site readiness
# The major.minor must be that of the report's tool.rulesetVersion.
version: 1.0.0
# Lead with readiness, which is weighted and gives credit for each route that passes.
headline: readiness
eval_spec:
  # weight     1 to 3: how much the rule counts.
  # scope      `run` is one result for the whole site; otherwise there is one for each route.
  # subchecks  The parts of a rule. A `live` one needs the running site.
  # blocker    A failure that caps readiness at 40, however well the rest does.
  rules:
    - id: GEO-013
      label: robots.txt is healthy
      weight: 3
      reported: true
      scope: run
      subchecks: [{id: reachability, live: true}, parse_size]
      blocker: {when: marked, reason: robots.txt answers 5xx}
    - id: GEO-009
      label: Crawler access follows policy
      weight: 3
      reported: true
      scope: run
      subchecks: [search_access]
      blocker: {when: marked, reason: a search crawler is blocked site-wide}
    - id: GEO-014
      label: Routes can be indexed
      weight: 3
      reported: true
      subchecks: [{id: http_status, live: true}, meta_noindex, {id: header_noindex, live: true}, robots_disallow]
      blocker: {when: all, subchecks: [meta_noindex, header_noindex], reason: every assessed route is noindex}
    - id: GEO-003
      label: Content loads without JavaScript
      weight: 3
      reported: true
      subchecks: [{id: server_text_ratio, live: true}]
    - id: GEO-015
      label: Canonical link
      weight: 2
      reported: true
      subchecks: [canonical_present, declared_origin, {id: target_indexable, live: true}]
    - id: GEO-004
      label: Structured data
      weight: 2
      reported: true
      subchecks: [parses, required_properties]
    - id: GEO-011
      label: Sitemap
      weight: 2
      reported: true
      scope: run
      subchecks: [sitemap_valid, discoverable, {id: listed_accessible, live: true}]
    - id: GEO-012
      label: Basic metadata
      weight: 2
      reported: true
      subchecks: [title, description, lang]
    - id: GEO-016
      label: Inbound plain links
      weight: 2
      reported: true
      subchecks: [{id: server_link, live: true}]
    - id: GEO-017
      label: Snippet limits
      weight: 2
      reported: true
      subchecks: [snippet_meta, snippet_header]
    - id: GEO-101
      label: Mobile app links
      weight: 2
      reported: true
      scope: run
      subchecks: [{id: aasa, live: true}, {id: assetlinks, live: true}]
    - id: GEO-002
      label: Accessibility basics
      weight: 1
      reported: true
      subchecks: [{id: axe_subset, live: true}]
