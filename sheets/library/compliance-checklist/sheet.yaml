# A quarterly review of who has access to a system. The engine checks the figures, a person settles what only a
# person can, and two people have to approve.
# Try: verdict check sheet.yaml clean.json, which waits for its checklist, then overdue.json.
slug: compliance-checklist
name: Quarterly access review
version: 1.0.0
approval: {quorum: 2}
eval_spec:
  rules:
    - id: shape
      label: Review has its parts
      tier: high
      category: structure
      schema:
        type: object
        required: [system, quarter, accounts, leavers, exceptions]
        properties:
          system: {type: string}
          quarter: {type: string}
          accounts: {type: object, additionalProperties: {type: integer}}
          leavers: {type: array, items: {type: object}}
          exceptions: {type: array, items: {type: object}}
    - id: all_reviewed
      label: Every account was reviewed
      tier: high
      expr: accounts.total > 0 and accounts.reviewed == accounts.total
    - id: leavers_removed
      label: Leavers lost access within 3 days
      tier: mid
      expr: all(leaver.days_to_removal <= 3 for leaver in leavers)
    - id: exceptions_ticketed
      label: Every exception has a ticket
      tier: low
      category: evidence
      expr: all(filled(exception.ticket) for exception in exceptions)

    # A `checklist` rule stays undecided until an approver settles it. Word it so that a pass is the good answer.
    - id: export_complete
      label: The account list matches the system's own export
      tier: high
      category: evidence
      checklist: true
    - id: independent
      label: Nobody reviewed their own access
      tier: mid
      checklist: true

# The sheet's own tests. `verdict sheet lint` runs them, and a sheet that fails one does not register.
examples:
  - name: A clean review still waits for its checklist
    document: &review
      system: Billing
      quarter: Q1
      accounts: {total: 48, reviewed: 48}
      leavers: [{account: acct-1, days_to_removal: 3}]
      exceptions: []
    verdict: pending
    flags: []
  - name: A late removal, and an exception with no ticket
    document: {<<: *review, leavers: [{account: acct-1, days_to_removal: 4}], exceptions: [{account: acct-2}]}
    flags: [leavers_removed, exceptions_ticketed]
  - name: Counts in words
    document: {<<: *review, accounts: {total: all, reviewed: all}}
    verdict: propolis
    flags: [shape, all_reviewed]
