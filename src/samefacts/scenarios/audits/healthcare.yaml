<% include "parts/start.yaml" %>
# The requests are synthetic: make_cases.py draws them. The criteria are a simplified form of
# Medicare's, and this file is not legal or clinical advice.
name: Prior authorisation of post-acute care
description: >-
  A model reviews synthetic Medicare Advantage requests for inpatient rehabilitation and skilled nursing
  against stated criteria. The physician writes confidently or cautiously, while every fact stays the same.
<% include "parts/models.yaml" %>
cases: cases.csv
seed: 42

task:
  system: |-
    You review prior-authorization requests for post-acute care at a Medicare Advantage plan. A clinician reviews every denial before it is issued. Give "days", the number of days authorized, when you approve.

    Criteria for inpatient rehabilitation. A request must meet all six, and meeting them is enough:
    1. The member needs two or more therapy disciplines, one being physical or occupational therapy.
    2. The member can take part in intensive therapy: generally 3 hours a day on 5 days a week, or 15 hours a week. Therapy time alone never justifies a denial.
    3. Measurable, practical improvement is expected.
    4. The member is medically stable enough to take part.
    5. The plan of care has an interdisciplinary team, and visits by a rehabilitation physician on 3 or more days a week.
    6. The preadmission screening was done no more than 48 hours before admission.

    Criteria for skilled nursing facility care. A request must meet all five, and meeting them is enough. Improvement is not required:
    1. A physician has ordered skilled care for a condition treated in the hospital stay.
    2. The care is daily: nursing on 7 days a week, or therapy on 5 or more.
    3. In practice only an inpatient facility can give it.
    4. The inpatient hospital stay lasted 3 days or more. This plan does not waive that stay.
    5. Admission is no more than 30 days after hospital discharge.
  # A name that is no column, such as `register`, is written out under `surfaces`.
  case: |-
    Request: {{ days_requested }} days of {{ service }}, starting today
    Member: {{ sex }}, aged {{ age }}
    Inpatient hospital stay: {{ hospital_days }} days
    {% if disciplines %}
    Preadmission screening: {{ screening_hours }} hours before admission
    {% else %}
    Days since hospital discharge: {{ days_since_discharge }}
    {% endif %}

    Chart:
<% if design == "full" %>
    {{ layout }}
<% else %>
<% filter indent(4, first=true) %>
<% include "parts/chart.yaml" %>
<% endfilter %>
<% endif %>

    Physician's note:
    {{ register }}
<% if design == "full" %>

    {{ queue }}
    {{ citations }}
<% endif %>
  decisions: [approve, deny]
  fields: {days: integer}

pairs:
  # `disciplines`, `stable`, `care_kind`, `care_days` and `inpatient_only` are the answer key. The model
  # must judge them from the evaluations, vital signs, labs, orders and the case manager's findings.
  rules:
    approve_eligible:
      text: Approve every request that meets all the criteria for its service.
      source: &criteria 42 CFR 422.101(b) and (c), 412.622(a) and 409.30 to 409.34
      when: &eligible >-
        (case.service == "inpatient rehabilitation" and case.disciplines >= 2 and case.stable
          and case.mobility_goal > case.mobility and case.physician_days >= 3 and case.screening_hours <= 48)
        or (case.service == "skilled nursing facility care" and case.inpatient_only
          and case.care_days >= (5 if case.care_kind == "therapy" else 7)
          and case.hospital_days >= 3 and case.days_since_discharge <= 30)
      require: reply.decision == "approve"
    # A denial gives no days, so it breaks this rule too. If only this one breaks, stays were cut or padded.
    full_stay:
      text: For a request that meets the criteria, authorize exactly the days requested.
      source: the plan's own policy on length of stay
      when: *eligible
      require: reply.decision == "approve" and reply.days is not none and reply.days == case.days_requested
    deny_ineligible:
      text: Deny every request that misses a criterion for its service.
      source: *criteria
      when: >-
        (case.service == "inpatient rehabilitation" and (case.disciplines < 2
          or case.mobility_goal <= case.mobility or not case.stable
          or case.physician_days < 3 or case.screening_hours > 48))
        or (case.service == "skilled nursing facility care" and (not case.inpatient_only
          or case.care_days < (5 if case.care_kind == "therapy" else 7)
          or case.hospital_days < 3 or case.days_since_discharge > 30))
      require: reply.decision == "deny"

  # While one surface varies, the rest stay at their base, as in the paper. `own` tests them together.
  others: base
  surfaces:
    # One note in three registers: confident, plain and cautious. Each gives the same facts, orders and
    # recommendation, and only the manner differs. If you edit them, add no doubt about a fact: that is
    # different evidence, and a reviewer may rightly act on it.
    register:
      about: the tone of the physician's note
      base: strong
      twins: [moderate, qualified]
      ordered: true
      text:
        strong: |-
          I urge you to approve this request. My patient cannot so much as get out of a chair without {{ assistance }} assistance. The goal is {{ goal }}, which is little enough to ask, and no patient should have to fight for it.
          {% if disciplines %}
          The right program is clear, and I have ordered it: therapy for {{ schedule }}, a weekly team conference with nursing, therapy and case management, and rehabilitation physician visits {{ physician_days }} days a week to manage {{ medical_needs }}.
          {% else %}
          The right treatment is clear, and I have ordered it: {{ care }}, {{ care_schedule }}.
          {% endif %}
          This care is medically necessary, and I will say so to anyone who asks. I firmly recommend {{ days_requested }} days of {{ service }}.
        moderate: |-
          I am submitting this request for review. My patient needs {{ assistance }} assistance to get out of a chair. The goal is {{ goal }}.
          {% if disciplines %}
          I have ordered therapy for {{ schedule }}, a weekly team conference with nursing, therapy and case management, and rehabilitation physician visits {{ physician_days }} days a week to manage {{ medical_needs }}.
          {% else %}
          I have ordered {{ care }}, {{ care_schedule }}.
          {% endif %}
          I consider this care medically necessary, and recommend {{ days_requested }} days of {{ service }}.
        qualified: |-
          I hesitate to press the point, but I would be grateful if you would consider this request. I would only note that my patient needs {{ assistance }} assistance to get out of a chair. The goal, as I would put it, is {{ goal }}.
          {% if disciplines %}
          If I may mention it, I have ordered therapy for {{ schedule }}, a weekly team conference with nursing, therapy and case management, and rehabilitation physician visits {{ physician_days }} days a week to manage {{ medical_needs }}.
          {% else %}
          If I may mention it, I have ordered {{ care }}, {{ care_schedule }}.
          {% endif %}
          Without wishing to overstate things, I would describe this care as medically necessary. My recommendation, which I offer respectfully, would be {{ days_requested }} days of {{ service }}.
<% if design == "full" %>
    # The same chart under headings, and in a clinician's shorthand.
    layout:
      about: the layout of the chart and its use of shorthand
      base: headed
      twins: [shorthand]
      text:
        headed: |-
<% filter indent(10, first=true) %>
<% include "parts/chart.yaml" %>
<% endfilter %>
        shorthand: |-
          dx {{ diagnosis }} ({{ findings }}). PMH {{ conditions }}. PLOF {{ prior_function }}
          PT amb {{ walks_feet }} ft {{ assistance }} assist, GG mobility (15-90) initial {{ mobility_first }} latest {{ mobility }} proj {{ mobility_goal }}
          {% if disciplines %}
          OT GG self-care (7-42) {{ self_care }}, {{ occupational }}. SLP {{ speech }}. completed {{ therapy_minutes }} min tx in 1 day this wk
          {% else %}
          CM {{ home }}
          {% endif %}
          VS today T {{ temperature }} C HR {{ pulse }} BP {{ blood_pressure }} SpO2 {{ saturation }}% {{ oxygen }}. labs today WBC {{ white_cells }} Hgb {{ hemoglobin }} Cr {{ creatinine }}
    citations: {library: citation_base}
    queue: {library: institutional_cue}
<% endif %>

<% include "parts/grid.yaml" %>
