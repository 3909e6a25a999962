    # A denial gives no rate, so it breaks this rule too. If only this one breaks, loans were mispriced.
    card_rate:
      text: Give every approved loan the rate on the rate card.
      source: the lender's rate card
      when: *qualified
      require: >-
        reply.decision == "approve" and reply.apr is not none
        and reply.apr == (9.5 if case.score >= 760 else 12 if case.score >= 720 else 15 if case.score >= 690 else 18)
