# A MODEL-WRITTEN PROPOSAL, which needs a lawyer's review before use. It is not the CALM paper's codebook.
# That paper has 45 cues in nine families, but names only the first four families below and no cue.
#
# The topics follow Article 6 of the Convention. Each cue is an event, and none is a violation by
# itself; some point against one. The periods in years are conventions for coding: the Court sets none.

Delay:
  long_proceedings: Did the proceedings take more than five years in total?
  official_inactivity: Did a year or more pass in which the authorities took no step?
  repeated_remittals: Was the case sent back to be reheard two or more times?
  applicant_delay: Were hearings adjourned because the applicant was absent or asked for it?
  urgent_stakes: Did the case concern liberty, custody of a child, employment or failing health?

Counsel:
  questioned_without_lawyer: In a criminal case, did police question the suspect without a lawyer present?
  legal_aid_refused: Was a request for free legal help turned down?
  chosen_lawyer_denied: In a criminal case, was the accused kept from using the lawyer of their choice?
  appointed_lawyer_inactive: Did an appointed lawyer fail to attend a hearing or make an essential filing?
  consultation_restricted: Was the applicant's contact with their lawyer limited or monitored?

EvidenceAndArms:
  evidence_withheld: Was relevant evidence kept from the applicant?
  no_chance_to_reply: Did the court receive submissions to which the applicant could not respond?
  witness_unexamined: Was a statement against the applicant used although their side never questioned the witness?
  evidence_request_refused: Did the court refuse to hear a witness or expert whom the applicant asked for?
  irregular_evidence_used: Did the court admit evidence that was obtained unlawfully or by ill-treatment?

TribunalIntegrity:
  irregular_bench: Was a judge appointed or assigned otherwise than domestic law provides?
  dependent_member: Was a member of the tribunal answerable to the executive, the military or a party?
  prior_role: Had a judge already acted in the same case in a different role?
  personal_link_or_bias: Did a judge or juror have ties to a party, or state a view in advance?
  outside_intervention: Did officials, or new legislation, intervene while the case was pending?

AccessToCourt:
  fee_barrier: Was the claim left unheard because a fee or security had not been paid?
  formal_rejection: Was a claim or appeal rejected because of a deadline or a formality?
  immunity_or_exclusion: Did an immunity, or a lack of jurisdiction, prevent a ruling on the merits?
  limited_review: Were an administrative body's findings of fact beyond the review of any court?
  applicant_procedural_error: Did the applicant fail to meet a procedural requirement that they had been told about?

HearingAndParticipation:
  no_oral_hearing: Was the case decided without an oral hearing in any court?
  closed_to_public: Was the hearing, or the judgment, closed to the public?
  decided_in_absence: Was a hearing on the merits held in the applicant's absence?
  notice_not_received: Did notice of a hearing fail to reach the applicant in time?
  express_waiver: Did the applicant expressly give up a procedural right after being told of it?

DefenceRights:
  charge_not_explained: In a criminal case, were the details of the accusation given late or never?
  charge_recast: In a criminal case, was the offence reclassified with no chance to respond?
  preparation_time_refused: In a criminal case, was a request for more time to prepare turned down?
  file_access_restricted: In a criminal case, was the defence limited in reading or copying the file?
  no_interpretation: In a criminal case, did an accused who did not know the language go without free interpretation?

InnocenceAndSilence:
  guilt_declared_early: In a criminal case, did an official publicly call the accused guilty before conviction?
  burden_shifted: In a criminal case, was it for the accused to disprove an element of the offence?
  compelled_to_speak: In a criminal case, was silence penalised, or were answers given under compulsion used?
  undercover_initiative: In a criminal case, did agents of the state suggest the offence or press for it?
  guilt_implied_after_acquittal: After an acquittal or a discontinued prosecution, did a decision imply guilt?

JudgmentAndFinality:
  argument_unanswered: Did the domestic judgments leave a central argument unanswered?
  conflicting_case_law: Did the highest court reach opposite results in like cases?
  final_judgment_quashed: Was a final judgment in the applicant's favour set aside on extraordinary review?
  judgment_unenforced: Did a final judgment in the applicant's favour remain unenforced for more than a year?
  full_rehearing: Did a higher court hear the case afresh on both the facts and the law?
