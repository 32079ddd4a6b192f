"""Common values by entity kind. A quick build assigns the nearest to each principle."""

from sova_agent.pack import EntityKind

LEXICON: dict[EntityKind, dict[str, str]] = {
    "value": {
        "honesty": "telling the truth, not lying, cheating or deceiving",
        "fairness": "equal treatment, justice, sharing and taking turns",
        "care": "helping, comforting and not hurting people",
        "loyalty": "standing by friends and partners, not betraying them",
        "respect": "being polite, not insulting, mocking or harassing others",
        "privacy": "keeping secrets and personal information, not snooping",
        "autonomy": "making one's own choices, consent and boundaries",
        "responsibility": "doing one's duty, keeping promises and owning mistakes",
        "lawfulness": "obeying laws, rules and authorities",
        "property": "not stealing or damaging what belongs to others",
        "prudence": "being careful with money, debts and payments",
        "family": "parents, children, siblings and raising a family",
        "professionalism": "doing a job well, colleagues and customers",
        "inclusion": "welcoming everyone, no racism or discrimination",
        "cooperation": "working together, communicating and settling conflict",
        "stewardship": "looking after animals, nature and shared places",
        "learning": "school, study, feedback and improving",
        "cleanliness": "hygiene, tidiness and household chores",
    },
    "need": {
        "safety": "avoiding danger, violence, threats and abuse",
        "health": "rest, food, medicine, and avoiding drugs and drink",
        "belonging": "love, dating, friendship and spending time together",
    },
    "virtue": {
        "courage": "speaking up and facing fears",
        "generosity": "giving gifts, time and money to those in need",
        "gratitude": "thanking people and appreciating what they do",
        "humility": "not bragging or showing off",
        "patience": "keeping one's temper and forgiving",
        "temperance": "moderation and self-control",
    },
}
